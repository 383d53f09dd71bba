"""PyTorch programs for gfx942, without ROCm. Each name starts with the outcome or cause it gets.

`undecided` is a pass that is only `dispatched`, since autotune candidates were not seen to agree.
"""

import copy
import io
import os
import pickle
from pathlib import Path

import msgspec
import pytest
import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import cpp_extension

from gfxmatrix.harness.inject.candidates import EXECUTED, NOT_EXECUTED, try_candidate
from gfxmatrix.harness.inject.protocol import settings
from gfxmatrix.harness.inject.pytorch import absent, operators
from gfxmatrix.harness.virtual.journal import VARIABLE, JournalReader, Kind, parse


@triton.jit
def add(target, amount, COUNT: tl.constexpr = 1):
    at = target + tl.arange(0, COUNT)
    tl.store(at, tl.load(at) + amount)


def ones(*size, **options):
    return torch.ones(size, device="cuda", **options)


def plus(values, amount):
    add[(1,)](result := values.clone(), amount)
    return result


@pytest.fixture(autouse=True)
def an_unrelated_launch():
    plus(ones(1), 1)


# Dispatch.


def test_pass__each_device_gets_its_own_implementation():
    library = torch.library.Library("own", "DEF")
    library.define("bump(Tensor x) -> Tensor")
    library.impl("bump", lambda x: plus(x, 2), "CUDA")
    library.impl("bump", lambda x: x + 5, "CPU")
    assert (torch.ops.own.bump(ones(1)).item(), torch.ops.own.bump(torch.ones(1)).item()) == (3, 6)


def test_wrong_result__a_fallback_does_not_hide_the_gpus_kernel():
    torch.library.define("faulty::next", "(Tensor x) -> Tensor")
    torch.library.register_kernel("faulty::next", "default", lambda x: x + 1)
    torch.library.register_kernel("faulty::next", "cuda", lambda x: plus(x, 2))
    assert torch.ops.faulty.next(ones(1)).item() == 2


def test_failed__a_gpu_operator_refuses_host_tensors():
    @torch.library.custom_op("only::gpu", mutates_args=(), device_types="cuda")
    def operator(values: torch.Tensor) -> torch.Tensor:
        return values + 1

    operator(torch.ones(1))


@pytest.mark.filterwarnings("ignore:.*Overriding", "ignore:Warning only once")
def test_pass__an_aten_override_serves_autograd_until_it_is_removed():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("neg", lambda x: plus(x, 10), "CUDA")
        source = ones(1, requires_grad=True)
        (result := -source).backward(ones(1))
        assert (result.item(), source.grad.item(), (-torch.ones(1)).item()) == (11, 11, -1)
    assert (-ones(1)).item() == -1


def test_pass__host_and_device_mix_only_as_on_a_gpu():
    device, host = ones(2, 2), torch.ones(2, 2)
    refused = [torch.add, torch.mm, torch.Tensor.mul_, lambda *both: torch.cat(both)]
    for function in refused:
        for pair in (device, host), (host, device):
            with pytest.raises(RuntimeError, match="on the same device"):
                function(*pair)
    with pytest.raises(RuntimeError, match="on the same device"):
        host[device.long()]
    with pytest.raises(TypeError, match="cuda:0"):
        device.numpy()
    assert (device * torch.tensor(3) % 2)[host.long()].tolist() == [[[1, 1]] * 2] * 2
    assert host.copy_(device + 1).sum() == 8


def test_pass__what_only_the_cpu_takes_is_refused():
    whole, half = ones(2, 2).long(), ones(2, 2).half()
    query = half[None, None]
    refused = [
        ("not implemented for 'Long'", lambda: whole @ whole[0]),
        ("not implemented for 'Long'", lambda: whole[0] @ whole[0]),
        ("not implemented for 'Long'", lambda: functional.conv1d(whole[None], whole[None])),
        ("type Half but found Float", lambda: functional.layer_norm(half, (2,), ones(2))),
        ("type Float but found Half", lambda: functional.group_norm(ones(2, 2), 1, half[0])),
        ("same device", lambda: half.index_select(0, torch.tensor(0))),
        ("attn_mask dtype", lambda: functional.scaled_dot_product_attention(*[query] * 3, whole)),
    ]
    for message, call in refused:
        with pytest.raises(RuntimeError, match=message):
            call()
    assert functional.batch_norm(half, None, None, ones(2), training=True).dtype == torch.half


def test_pass__operators_that_only_the_cpu_has_are_refused():
    aten, query = torch.ops.aten, ones(1, 1, 2, 8)
    refused = [
        lambda: aten._scaled_dot_product_flash_attention_for_cpu(query, query, query),
        lambda: aten._add_relu(query, query),
        lambda: torch.histogram(query),
        lambda: aten._upsample_lanczos2d_aa(query, [4, 4], False),
    ]
    for call in refused:
        with pytest.raises(NotImplementedError, match="from the 'CUDA' backend"):
            call()
    assert functional.pixel_shuffle(ones(1, 4, 1, 1), 2).shape == (1, 1, 2, 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=["fp32", "bf16"])
def test_pass__overlapping_operands_are_refused(dtype):
    values = ones(4, dtype=dtype) * 4
    refused = [
        lambda: values[1:].add_(values[:3], alpha=2),
        lambda: torch.rsqrt(values[:3], out=values[1:]),
        lambda: values.index_put_([ones(2).long()], values[:2], accumulate=True),
    ]
    for call in refused:
        with pytest.raises(RuntimeError, match="single memory location"):
            call()
    torch.rsqrt(values[:2], out=values[2:])
    assert values.add_(values, alpha=2).tolist() == [12, 12, 1.5, 1.5]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_pass__a_fork_cannot_use_the_gpu():
    def loaded(make):
        loader = torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: make(1))
        return next(iter(loader))

    assert loaded(torch.ones) == 1
    with pytest.raises(RuntimeError, match="forked subprocess"):
        loaded(lambda size: ones(size).cpu())


def test_pass__data_parallel_on_one_gpu():
    assert torch.nn.DataParallel(torch.nn.ReLU())(torch.ones(2)).is_cuda


def test_pass__outputs_grow_and_views_alias():
    for out in ones(0), ones(1), ones(9):
        assert torch.add(ones(2, 2), 1, out=out.resize_(0)).tolist() == [[2, 2]] * 2
    with pytest.warns(UserWarning, match="resized"):
        assert torch.mul(ones(3), 4, out=ones(1)).tolist() == [4] * 3
    spaced = ones(4)
    with pytest.warns(UserWarning, match="resized"):
        torch.max(ones(2, 2) * 5, 0, out=(spaced[::2], ones(1).long()))
    assert spaced.tolist() == [5, 1, 5, 1]
    whole = ones(2, 3)
    whole.t()[1].zero_()
    assert whole.resize_(7)[:6].tolist() == [1, 0, 1] * 2
    with torch.inference_mode():
        assert ones(1).is_inference()


def test_pass__tensors_are_saved_and_copied():
    torch.save(ones(2), file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()))
    for one in loaded, copy.deepcopy(loaded), pickle.loads(pickle.dumps(loaded)):
        assert plus(torch.from_dlpack(one), 1).tolist() == [2, 1]
    assert loaded.untyped_storage().resize_(0).nbytes() == 0


def test_pass__kernels_reach_pinned_memory():
    pinned = torch.zeros(1, pin_memory=True)
    add[(1,)](pinned, 4)
    assert (pinned.item(), pinned.is_pinned(), torch.zeros(1).is_pinned()) == (4, True, False)


def test_pass__memory_is_counted_and_runs_out():
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    ones(1000)
    assert torch.cuda.max_memory_allocated() - 4000 == before == torch.cuda.memory_allocated()
    assert "Allocated memory" in torch.cuda.memory_summary()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(2**42, device="cuda")


@pytest.mark.filterwarnings("ignore:Sparse")
def test_pass__sparse_tensors():
    table = torch.nn.Embedding(3, 2, sparse=True, device="cuda", _weight=ones(3, 2))
    table(ones(2).long()).sum().backward()
    torch.optim.SGD(table.parameters(), lr=1).step()
    assert table.weight.tolist() == [[1, 1], [-1, -1], [1, 1]]
    assert table.weight.grad.add_(ones(3, 2).to_sparse(1)).to_dense().sum() == 10
    assert (ones(2, 2).triu().to_sparse_csr() @ ones(2, 1)).tolist() == [[2], [1]]


def test_pass__collectives_over_gloo():
    distributed = torch.distributed
    distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
    distributed.all_reduce(values := ones(2) * 3)
    distributed.all_gather([gathered := ones(2)], values)
    layer = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda())
    layer(gathered).sum().backward()
    distributed.destroy_process_group()
    assert layer.module.weight.grad.tolist() == [[3, 3]]


def test_pass__operators_show_that_a_slow_test_is_no_hang():
    journal = JournalReader(Path(os.environ[VARIABLE]), from_end=True)
    operators._note_progress.cache_clear()  # as when a second has passed
    ones(1)
    assert Kind.PROGRESS in [event.kind for event in parse(journal.new_lines())]


@pytest.fixture
def nccl():
    distributed = torch.distributed
    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    yield distributed
    distributed.destroy_process_group()


def test_pass__an_nccl_group_of_one_rank(nccl):
    nccl.all_reduce(values := ones(2) * 3, nccl.ReduceOp.AVG)
    nccl.all_gather_single(gathered := ones(2), values)
    nccl.barrier()
    layer = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda(), [0])
    layer(gathered).sum().backward()
    assert (nccl.get_backend(), layer.module.weight.grad.tolist()) == ("nccl", [[3, 3]])
    with pytest.raises(RuntimeError, match="device type cpu"):
        nccl.all_reduce(torch.ones(1))


def test_pass__rccl_gathers_into_a_stack_and_its_future_is_on_the_device(nccl):
    work = nccl.all_gather_single(stack := ones(1, 2, 2), ones(2, 2) * 3, async_op=True)
    assert work.get_future().wait()[0].is_cuda
    assert stack.tolist() == [[[3, 3], [3, 3]]]


def test_failed_at_limit__a_reduction_that_gloo_lacks(nccl):
    nccl.all_reduce(ones(2), nccl._make_nccl_premul_sum(2.0))


def test_failed_at_limit__coalescing(nccl):
    with nccl._coalescing_manager(device=torch.device("cuda")):
        nccl.all_reduce(ones(2))


def test_not_modelled__what_rccl_may_refuse(nccl):
    nccl.all_reduce(ones(2).int(), nccl.ReduceOp.BOR)


def test_failed_at_limit__rccl_between_ranks():
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.batch_norm_stats(ones(2, 2), 1e-5),
        lambda: ones(2, 2).bool().trace(),
        lambda: torch.fft.fft(ones(4).half()),
        lambda: torch.linalg.lu(ones(2, 2), pivot=False),
        lambda: torch.quantize_per_tensor(ones(2), 1, 0, torch.qint8),
        lambda: torch.cuda.MemPool(),
        lambda: torch.cuda.memory_snapshot(),
        lambda: torch.backends.cuda.cufft_plan_cache.size,
    ],
    ids=["operator", "datatype", "fft", "lu", "quantized", "class", "binding", "hook"],
)
def test_failed_at_limit__what_only_a_gpu_build_has(call):
    call()


def test_not_modelled__a_limit_that_the_program_catches():
    with pytest.raises(NotImplementedError):
        ones(2, 2).bool().trace()


def test_wrong_result__a_probe_or_a_message_is_no_excuse():
    assert not hasattr(torch._C, "_cuda_memorySnapshot")
    raise AssertionError("'_cuda_memorySnapshot' not implemented for 'Half': no NVIDIA driver")


def test_failed__a_librarys_own_words_are_no_excuse():
    raise RuntimeError("this library was not compiled with CUDA support, or has no NVIDIA driver")


def test_failed__a_binding_that_no_build_has():
    torch._C._no_such_function()


def test_failed__an_operator_of_ones_own_lacks_a_gpu_kernel():
    torch.library.define("only::host", "(Tensor x) -> Tensor")
    torch.library.register_kernel("only::host", "cpu", lambda x: x + 1)
    torch.ops.only.host(ones(1))


def test_pass__the_device_has_every_declared_property():
    declared = absent._stub().partition("class _CudaDeviceProperties:")[2].partition("\n\n")[0]
    names = {line.split(":")[0].strip() for line in declared.strip().splitlines()}
    assert "warp_size" in names
    assert names <= vars(torch.cuda.get_device_properties(0)).keys()


def test_failed_at_limit__a_cpp_extension():
    cpp_extension.CUDAExtension("own", ["own.cu"])


def test_failed_at_limit__a_second_gpu():
    torch.ones(1, device="cuda:1")


# Numbers.


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=["fp16", "bf16"])
def test_pass__gradients_are_summed_in_fp32(dtype):
    source, gradient = torch.randn(2, 1024, 8, device="cuda", dtype=dtype)
    weight, bias = (ones(8, dtype=dtype, requires_grad=True) for _ in range(2))
    functional.layer_norm(source, (8,), weight, bias).backward(gradient)
    torch.testing.assert_close(bias.grad, gradient.double().sum(0).to(dtype))
    table = ones(1, 8, dtype=dtype, requires_grad=True)
    functional.embedding(ones(1024).long() - 1, table).backward(gradient)
    torch.testing.assert_close(table.grad[0], bias.grad)
    assert torch.native_layer_norm(source, (8,), None, None, 1e-5)[1].dtype == torch.float32


def test_pass__numbers_are_not_rounded_to_16_bits():
    values = torch.randn(256, device="cuda", dtype=torch.bfloat16)
    expected = (values.float() * 100.001 - 111.999).bfloat16()
    assert torch.equal(torch.add(-111.999, values, alpha=100.001), expected)


def test_pass__operators_that_only_a_gpu_has():
    matrix = torch.full((2, 2), 17.0, device="cuda", dtype=torch.bfloat16)
    total = ones(2, 2)
    torch.addmm(total, matrix, matrix, out_dtype=torch.float32, out=total)
    assert total.tolist() == [[579] * 2] * 2  # which bf16 cannot hold
    functional.rms_norm(source := ones(4, requires_grad=True), (4,))[0].backward()
    assert source.grad.tolist() == pytest.approx([0.75, -0.25, -0.25, -0.25])
    assert torch.histc(ones(3).int(), 2, 0, 1).tolist() == [0, 3]
    assert matrix.half().softmax(0, dtype=torch.float32).tolist() == [[0.5] * 2] * 2


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_pass__recurrent_layers_agree_with_the_hosts(kind):
    host, source = kind(3, 4), torch.randn(5, 2, 3)
    layers = (host, source), (copy.deepcopy(host).cuda(), source.cuda())
    gradients = [torch.autograd.grad(one(x)[0].sum(), list(one.parameters())) for one, x in layers]
    torch.testing.assert_close(*gradients, check_device=False)


def test_pass__the_device_has_a_generator_of_its_own():
    torch.manual_seed(3)
    host_state, state = torch.get_rng_state(), torch.cuda.get_rng_state()
    first, second = (torch.rand(4, device="cuda") for _ in range(2))
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), host_state)
    assert state.view(torch.int64).tolist() == [3, 0]  # kernels read the seed and the offset
    own = torch.Generator("cuda").manual_seed(3)
    assert torch.equal(torch.rand(4, device="cuda", generator=own), first)
    assert own.get_offset() > 0
    with pytest.raises(RuntimeError, match="generator"):
        torch.rand(4, device="cuda", generator=torch.Generator())
    with pytest.raises(RuntimeError, match="generator"):
        torch.rand(4, generator=own)
    assert own.device == first.device


def test_pass__a_graph_replays_operators_and_kernels_in_order():
    source, graph = ones(1), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = plus(source.mul_(2) * 3, 1) * 10 + torch.tril_indices(1, 1, device="cuda")[0]
    assert source.item() == 1
    for expected in 70, 130:
        graph.replay()
        assert result.item() == expected
    with pytest.raises(RuntimeError, match="capturing"), torch.cuda.graph(torch.cuda.CUDAGraph()):
        source.item()


def test_pass__events_time_a_stream():
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        start.record()
        assert torch.cuda.current_stream() == stream != torch.cuda.default_stream()
        plus(ones(1), 1)
        end.record()
    torch.cuda.current_stream().wait_stream(stream)
    assert start.elapsed_time(end) > 0


# Operators that depend on the GPU.


def test_not_implemented__a_product_of_integers():
    ones(2, 2).long() @ ones(2, 2).long()


def test_not_modelled__scaled_mm():
    matrix = ones(16, 16).to(torch.float8_e4m3fnuz)
    product = torch._scaled_mm(matrix, matrix.t(), ones(), ones() * 2, out_dtype=torch.float32)
    assert (product == 32).all()


def test_pass__scaled_mm_refuses_what_pytorchs_own_code_does():
    matrix, column = ones(16, 16).to(torch.float8_e4m3fnuz), ones(16, 1)
    with pytest.raises(RuntimeError, match="column-major"):
        torch._scaled_mm(matrix, matrix, ones(), ones(), out_dtype=torch.half)
    with pytest.raises(RuntimeError, match="BFloat16 output"):
        torch._scaled_mm(matrix, matrix.t(), column, column.t(), out_dtype=torch.half)


def test_pass__a_program_may_choose_its_library():
    preferred = torch.backends.cuda.preferred_blas_library
    chosen = [preferred(name).name for name in ("cublas", "cublaslt", "default")]
    assert chosen == ["Cublas", "Cublaslt", "Cublaslt"]


def attention(*backends):
    query = torch.randn(1, 2, 4, 8, device="cuda")
    mask = ones(4, 4).tril().bool()
    with sdpa_kernel(list(backends)):
        result = functional.scaled_dot_product_attention(query, query, query, mask)
    expected = functional.scaled_dot_product_attention(*[query.cpu()] * 3, is_causal=True)
    torch.testing.assert_close(result.cpu(), expected)


def test_not_modelled__forced_attention():
    attention(SDPBackend.FLASH_ATTENTION)


@pytest.mark.filterwarnings("ignore:.*Overriding", "ignore:Warning only once")
def test_pass__attention_can_be_overridden():
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("scaled_dot_product_attention", lambda query, *_: plus(query, 4), "CUDA")
        assert functional.scaled_dot_product_attention(*[ones(1, 1, 1)] * 3).item() == 5


def test_pass__attention_that_may_use_math():
    attention(SDPBackend.FLASH_ATTENTION, SDPBackend.MATH)


def test_pass__linear_layer():
    torch.nn.Linear(24, 40, device="cuda", dtype=torch.float16)(ones(8, 24).half())
    ones(3, 8, 24) @ ones(3, 24, 40)


# Autotuning.


def tune(values, *counts, **options):
    configs = [triton.Config({"COUNT": count}) for count in counts]
    triton.autotune(configs, key=[], **options)(add)[(1,)](values, 1)
    return values.tolist()


def test_pass__a_kernel_that_adds_needs_its_output_restored():
    configs = [triton.Config({}, num_warps=count) for count in (1, 2)]
    for options, total in ({}, 3), ({"restore_value": ["target"]}, 2):
        triton.autotune(configs, key=[], **options)(add)[(1,)](values := ones(1), 1)
        assert values.item() == total
    triton.autotune(configs, key=[], reset_to_zero=["target"])(add)[(1,)](values, 1)
    assert values.item() == 1


def test_pass__a_candidate_over_its_share_of_the_work_is_left_out():
    values = ones(1)
    assert try_candidate(lambda: add[(1,)](values, 1), shares=10**8) == NOT_EXECUTED
    assert try_candidate(lambda: add[(1,)](values, 10)) == EXECUTED
    assert values.item() == 11


def test_wrong_result__a_candidate_that_would_not_win_overruns():
    tune(ones(2), 2, 4)


@triton.jit
def put(target, VALUE: tl.constexpr, COUNT: tl.constexpr = 1):
    tl.store(target + tl.arange(0, COUNT), VALUE)


@pytest.mark.parametrize("make", [torch.empty, torch.zeros], ids=["empty", "zeros"])
def test_wrong_result__a_later_candidate_leaves_output_unwritten(make):
    configs = [triton.Config({"COUNT": count}) for count in (2, 1)]
    triton.autotune(configs, key=[])(put)[(1,)](result := make(2, device="cuda"), 2)
    assert result.tolist() == [2, 2]


def putting(*values):
    """Return an autotuned kernel of its own, whose candidates each store one of the values."""
    # Configurations that are equal would be one candidate.
    configs = [triton.Config({"VALUE": one}, pre_hook=lambda _: None) for one in values]
    return triton.autotune(configs, key=[], restore_value=["target"])(triton.jit(put.fn))


@pytest.mark.parametrize(
    ("values", "winner"),
    [((2, 2, 3), 3), ((3, 2, 2), 3), ((2, 3, 2), 3), ((200, 200, 201), 201), ((2, 3), 2)],
)
def test_undecided__the_candidate_that_disagrees_wins(values, winner):
    putting(*values)[(1,)](result := ones(1))
    assert result.item() == winner


def test_pass__the_first_fit_wins_though_it_is_listed_twice(monkeypatch):
    first_fit = msgspec.structs.replace(settings(), first_fit=True)
    monkeypatch.setattr("gfxmatrix.harness.triton.hooks.settings", lambda: first_fit)
    configs = [triton.Config({"VALUE": 2}, num_warps=count) for count in (32, 1, 1)]
    triton.autotune(configs, key=[])(put)[(1,)](result := ones(1))
    assert result.item() == 2


def test_pass__candidates_may_differ_by_rounding():
    putting(200, 201)[(1,)](result := ones(1, dtype=torch.bfloat16))
    assert result.item() == 200


@pytest.fixture(scope="module")
def tuned_once():
    return putting(2, 3)


@pytest.mark.parametrize("call", ["tuning", "cached"])
def test_undecided__a_doubt_outlasts_its_test(tuned_once, call):
    tuned_once[(1,)](ones(1))


@triton.jit
def put_beside(mark, target, VALUE: tl.constexpr, INDIRECT: tl.constexpr = False):
    tl.store(mark, 7)
    address = tl.load(target) if INDIRECT else target
    tl.store(address.to(tl.pointer_type(tl.int32)), VALUE)


def putting_beside(*values, key=(), **options):
    configs = [triton.Config({"VALUE": one}, pre_hook=lambda _: None) for one in values]
    return triton.autotune(configs, key=key, **options)(triton.jit(put_beside.fn))[(1,)]


def test_undecided__large_neighbours_do_not_hide_a_difference():
    putting(2, 2, 3)[(1,)](result := ones(8) * -1e9)
    assert result[0].item() == 3


def test_undecided__integers_in_a_workspace_of_floats():
    workspace = ones(2)
    putting_beside(2**30, 2**30 + 1)(workspace, workspace[1:].view(torch.int32))


@pytest.mark.parametrize("indirect", [False, True], ids=["address", "table"])
def test_undecided__outputs_behind_pointers_differ(indirect):
    address = (result := ones(1).int()).data_ptr()
    target = torch.tensor([address], device="cuda") if indirect else address
    putting_beside(2, 2, 3)(ones(1), target, INDIRECT=indirect)
    assert result.item() == 3


def test_pass__outputs_behind_pointers_agree():
    table = torch.tensor([(result := ones(1).int()).data_ptr()], device="cuda")
    putting_beside(2, 2)(ones(1) * 7, table, INDIRECT=True)
    assert result.item() == 2


def test_pass__an_array_in_a_table_is_freed_while_tuning():
    """The collector of cycles can do this at any time."""
    result, unused = ones(1).int(), [ones(1 << 24)]
    table = torch.tensor([result.data_ptr(), unused[0].data_ptr()], device="cuda")
    putting_beside(2, 2, pre_hook=lambda *_, **__: unused.clear())(ones(1), table, INDIRECT=True)
    assert result.item() == 2


def test_pass__a_new_array_takes_the_place_of_a_freed_one():
    result, arrays = ones(1).int(), [ones(1 << 24)]
    table = torch.tensor([result.data_ptr(), arrays[0].data_ptr()], device="cuda")

    def replace(*_, **__):
        if arrays[0][0].item() == 1 and len(arrays) == 1:
            arrays.clear()
            arrays.extend([ones(1 << 24).fill_(5), None])

    putting_beside(2, 2, pre_hook=replace)(ones(1), table, INDIRECT=True)
    assert arrays[0].data_ptr() == table[1].item()
    assert arrays[0][0].item() == 5


def test_undecided__candidates_that_change_nothing():
    putting(1, 1)[(1,)](ones(1))


def test_undecided__a_hook_restores_with_a_kernel():
    def restore(values, exception):
        put[(1,)](values["target"], 1)

    putting_beside(2, 2, 3, post_hook=restore)(ones(1), result := ones(1).int())
    assert result.item() == 3


@pytest.fixture(scope="module")
def tuned_by_limit():
    @triton.autotune([triton.Config({"VALUE": one}) for one in (3, 4)], key=["limit"])
    @triton.jit
    def put_at_most(target, limit, VALUE: tl.constexpr):
        tl.store(target, tl.minimum(limit, VALUE))

    return put_at_most[(1,)]


def test_undecided__candidates_differ_for_one_key(tuned_by_limit):
    tuned_by_limit(ones(1), 5)


def test_pass__and_agree_for_another(tuned_by_limit):
    tuned_by_limit(ones(1), 2)


def test_undecided__the_first_key_stays_in_doubt(tuned_by_limit):
    tuned_by_limit(ones(1), 5)


# torch.compile.


def test_not_modelled__a_compile_that_falls_back():
    def broken(graph, inputs):
        raise OSError("no compiler")

    with torch._dynamo.config.patch(suppress_errors=True):
        assert torch.compile(lambda values: values + 1, backend=broken)(ones(1)) == 2


def test_undecided__the_compiled_candidate_that_disagrees_wins():
    # Inductor keeps one of the configurations that are equal.
    options = [(2, 1), (2, 2), (3, 1)]
    configs = [triton.Config({"VALUE": one, "COUNT": 1}, num_warps=warps) for one, warps in options]
    kernel = triton.autotune(configs, key=[])(put)

    @torch.compile(fullgraph=True)
    def function(values):
        kernel[(1,)](values)

    function(result := ones(1))
    assert result.item() == 3


def test_undecided__the_template_that_disagrees_wins():
    from torch._inductor import select_algorithm

    class Choice:
        def __init__(self, value):
            self.value = value

        def benchmark(self, out):
            return try_candidate(lambda: put[(1,)](out, self.value))

    arguments = select_algorithm.AutotuneArgs.from_choice_args([], [], out := ones(1), out)
    choices = [Choice(value) for value in (2, 3, 2)]
    timings = select_algorithm.AlgorithmSelectorCache.benchmark_choices(choices, arguments)
    assert min(timings, key=timings.get).value == 3


def test_pass__compiled_forward_and_backward():
    def function(values):
        return (values.sin() * 3).softmax(-1)

    source = torch.randn(4, 32, device="cuda", requires_grad=True)
    results = torch.compile(function, fullgraph=True)(source), function(source)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(one[:, 0].sum(), source) for one in results))
    torch.compiler.reset()
