"""The steps of an LSTM and a GRU, for which PyTorch has a fused kernel on the GPU only.

They are written with other operators, so autograd needs no backward kernel for them.
"""

from typing import Any


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def _lstm_cell(
    from_input: Any, from_hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None
) -> tuple[Any, Any, Any]:
    gates = _biased(from_input, input_bias) + _biased(from_hidden, hidden_bias)
    taken, kept, candidate, shown = gates.chunk(4, 1)
    cell = kept.sigmoid() * cell + taken.sigmoid() * candidate.tanh()
    return shown.sigmoid() * cell.tanh(), cell, gates


def _gru_cell(
    from_input: Any, from_hidden: Any, hidden: Any, input_bias: Any = None, hidden_bias: Any = None
) -> tuple[Any, Any]:
    of_input = _biased(from_input, input_bias).chunk(3, 1)
    of_hidden = _biased(from_hidden, hidden_bias).chunk(3, 1)
    reset, kept = ((of_input[gate] + of_hidden[gate]).sigmoid() for gate in range(2))
    candidate = (of_input[2] + reset * of_hidden[2]).tanh()
    return candidate + kept * (hidden - candidate), reset


KERNELS = {"_thnn_fused_lstm_cell": _lstm_cell, "_thnn_fused_gru_cell": _gru_cell}
"""The last result of each is a workspace that only the fused backward kernel would read."""
