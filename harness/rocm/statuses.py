"""The names of the statuses that ROCm's libraries return."""

# For each library's prefix of functions: the prefix of its statuses, and their names from 0 on.
_STATUSES = {
    "rocblas_": (
        "rocblas_status_",
        "success invalid_handle not_implemented invalid_pointer invalid_size memory_error "
        "internal_error perf_degraded size_query_mismatch size_increased size_unchanged "
        "invalid_value continue check_numerics_fail excluded_from_build arch_mismatch",
    ),
    "hipblas": (
        "HIPBLAS_STATUS_",
        "SUCCESS NOT_INITIALIZED ALLOC_FAILED INVALID_VALUE MAPPING_ERROR EXECUTION_FAILED "
        "INTERNAL_ERROR NOT_SUPPORTED ARCH_MISMATCH HANDLE_IS_NULLPTR INVALID_ENUM UNKNOWN",
    ),
    "hipsparse": (
        "HIPSPARSE_STATUS_",
        "SUCCESS NOT_INITIALIZED ALLOC_FAILED INVALID_VALUE ARCH_MISMATCH MAPPING_ERROR "
        "EXECUTION_FAILED INTERNAL_ERROR MATRIX_TYPE_NOT_SUPPORTED ZERO_PIVOT NOT_SUPPORTED",
    ),
}


def status_name(function: str, status: int) -> str:
    """Return the name of a status that this function of rocBLAS, hipBLASLt or hipSPARSELt gave."""
    prefix, names = next(one for start, one in _STATUSES.items() if function.startswith(start))
    return f"{prefix}{dict(enumerate(names.split())).get(status, status)}"
