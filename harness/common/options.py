"""The options that `gfxmatrix run` and the pytest plugin have in common."""

DEFAULT_OUT = "gfxmatrix-out"

SELECTORS = {
    "target": ("targets", "Targets: IDs, wildcards, families, products or capabilities."),
    "suite": ("suites", "Suites: resources, gemm, waves, sparse, routing."),
    "library": ("libraries", "Libraries: triton, hip, rocblas, hipblaslt, hipsparselt, migraphx."),
    "dtype": ("dtypes", "Datatypes, such as bf16 or 'fp8*'."),
    "stack": ("stacks", "ROCm installations, from those that the matrix file names."),
    "gemms": ("gemms", "A log of GEMM calls, or a TunableOp file. It replaces the built-in grids."),
    "case": ("cases", "One case, by its id, whether or not the matrix has it."),
}

FRESH = "Ask the virtual device again, even where nothing has changed since it last answered."

REQUIRABLE = ("hardware", "emulated", "dispatched", "compiled")

SETTINGS = {
    "matrix": "The matrix file. Default: gfxmatrix.toml if there is one, or the built-in matrix.",
    "device": "Default: auto, which takes hardware where this machine has the GPU.",
    "out": f"The folder for the record and the reports. Default: {DEFAULT_OUT}.",
    "shard": "Take one part of the cases, such as 2/4.",
    "resume": "The record of a run that was cut off. Only its unanswered cases are run.",
    "require": "Exit 3 unless every case is answered, with this evidence or stronger.",
    "job": "The name of the planned CI job that this run is.",
}
