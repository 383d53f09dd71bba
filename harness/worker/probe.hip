// Preflight's kernel. It needs no header, so it compiles in a moment for any target.
extern "C" __attribute__((global)) void probe(unsigned* out, unsigned seed) {
  unsigned thread = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
  out[thread] = thread * 2654435761u + seed;
}
