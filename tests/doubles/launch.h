/* A double computes on the host. This tells either kind of device that it was a kernel. */
#include <stdio.h>
#include <stdlib.h>

static void pretend_launch(void) {
  if (getenv("AMD_LOG_LEVEL")) fputs(":3:rocvirtual.cpp :1: 0 us:  ShaderName : double\n", stderr);
  const char *path = getenv("GFXMATRIX_JOURNAL");
  FILE *journal = path ? fopen(path, "a") : NULL;
  if (!journal) return;
  fputs("{\"kind\":\"executed\",\"name\":\"double\"}\n", journal);
  fclose(journal);
}
