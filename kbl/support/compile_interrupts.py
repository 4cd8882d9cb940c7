"""Ctrl-C during compilation.

LLVM calls back into Python, and a `KeyboardInterrupt` that is raised in such a callback or in a finalizer is discarded.
So SIGINT is only recorded while compiling, and is raised between two passes of the compiler.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_interrupt_event_by_thread: dict[int, threading.Event] = {}  # has a key for each thread that is compiling


@contextmanager
def defer_interrupts() -> Iterator[None]:
    """Delay Ctrl-C until the next call of `raise_if_interrupted`, or else until the end of the block."""
    thread_id = threading.get_ident()
    if thread_id in _interrupt_event_by_thread:  # the outer block handles it
        yield
        return
    is_main_thread = threading.current_thread() is threading.main_thread()
    handles_signal = is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    interrupt_event = _interrupt_event_by_thread[thread_id] = threading.Event()
    try:
        if handles_signal:
            signal.signal(signal.SIGINT, lambda signal_number, frame: interrupt_compilations())
        yield
    finally:
        if handles_signal:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        del _interrupt_event_by_thread[thread_id]
    if interrupt_event.is_set():
        raise KeyboardInterrupt


@contextmanager
def forward_interrupts() -> Iterator[None]:
    """Interrupt the compilations of other threads if the block, which waits for them, is interrupted."""
    try:
        yield
    except KeyboardInterrupt:
        interrupt_compilations()
        raise


def interrupt_compilations() -> None:
    for interrupt_event in list(_interrupt_event_by_thread.values()):
        interrupt_event.set()


def raise_if_interrupted() -> None:
    interrupt_event = _interrupt_event_by_thread.get(threading.get_ident())
    if interrupt_event and interrupt_event.is_set():
        raise KeyboardInterrupt
