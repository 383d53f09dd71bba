"""`gfxmatrix inspect`: which targets some binaries hold code for."""
