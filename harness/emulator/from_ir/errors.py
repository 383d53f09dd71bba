"""The two ways in which lowering gives up."""


class Unreadable(Exception):
    """The text is not LLVM IR that we can read."""


class NotModelled(Exception):
    """Valid IR that we cannot execute. The message names the instruction."""
