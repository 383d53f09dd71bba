"""Shows the virtual device to the usual ways of finding a GPU: /sys, ROCm's tools and SMI."""
