"""Datatype names, and the types that usually go with each in a GEMM."""

from typing import NamedTuple

from .errors import unknown


class Datatype(NamedTuple):
    """A datatype that a case can name."""

    bits: int
    usual_output: str
    usual_compute: str
    spellings: str


DATATYPES = {
    "fp64": Datatype(64, "fp64", "fp64", "f64 float64 double"),
    "fp32": Datatype(32, "fp32", "fp32", "f32 float32 float single"),
    "tf32": Datatype(32, "fp32", "tf32", "xf32 tensorfloat32"),
    "fp16": Datatype(16, "fp16", "fp32", "f16 float16 half"),
    "bf16": Datatype(16, "bf16", "fp32", "bfloat16"),
    "int8": Datatype(8, "int32", "int32", "i8"),
    "fp8_e4m3": Datatype(8, "fp16", "fp32", "e4m3 e4m3fn fp8_e4m3fn float8_e4m3fn fp8e4nv f8"),
    "fp8_e5m2": Datatype(8, "fp16", "fp32", "e5m2 float8_e5m2 fp8e5 bf8"),
    "fp8_e4m3fnuz": Datatype(8, "fp16", "fp32", "e4m3fnuz float8_e4m3fnuz fp8e4b8 f8_fnuz"),
    "fp8_e5m2fnuz": Datatype(8, "fp16", "fp32", "e5m2fnuz float8_e5m2fnuz fp8e5b16 bf8_fnuz"),
    "mxfp4": Datatype(4, "fp32", "fp32", "fp4 f4 e2m1 float4_e2m1fn"),
    "int32": Datatype(32, "int32", "int32", "i32"),
}
NO_DTYPE = "any"  # for a case that has no datatype, such as a user's whole program

_SPELLINGS = {
    spelling: name
    for name, datatype in DATATYPES.items()
    for spelling in (name, *datatype.spellings.split())
} | {NO_DTYPE: NO_DTYPE}


def canonical_dtype(text: str) -> str:
    # rocBLAS and hipBLASLt mark real types with "_r"; PyTorch prints its own name first.
    spelling = text.strip().lower().replace("-", "_").removeprefix("torch.").removesuffix("_r")
    if spelling not in _SPELLINGS:
        raise unknown("datatype", text, DATATYPES)
    return _SPELLINGS[spelling]
