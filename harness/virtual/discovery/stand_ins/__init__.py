"""Python packages that a program gets in place of AMD's, where those have no library to load."""
