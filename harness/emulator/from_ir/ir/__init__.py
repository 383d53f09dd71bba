"""A reader for the text form of AMDGPU LLVM IR, from any recent version of LLVM."""
