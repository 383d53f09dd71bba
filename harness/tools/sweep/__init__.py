"""`gfxmatrix sweep`: which configurations of a Triton kernel fit which targets."""
