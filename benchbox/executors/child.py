"""The main loop of a worker process, which reads pickled tasks from its parent."""

import gc
import os
import pickle
import sys
import threading
from pkgutil import resolve_name
from typing import NoReturn

from benchbox.executors.interface import Failure
from benchbox.runtime import progress, resources


def call_initializer(import_paths: list[str], initializer: str) -> None:
    gc.disable()  # garbage collection slows imports by a fifth, and frees nothing
    sys.path[:] = import_paths
    if initializer:
        resolve_name(initializer)()
    gc.freeze()
    gc.enable()


def serve_tasks() -> NoReturn:
    # The pipes move to private descriptors, so that a plugin may use the standard streams.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    write_lock = threading.Lock()

    def send_reply(*message: object) -> None:
        data = pickle.dumps(message)
        with write_lock:
            try:
                replies.write(data)
                replies.flush()
            except BrokenPipeError:
                os._exit(0)

    progress.listeners.append(lambda *event: send_reply("progress", event))
    call_initializer(*pickle.load(requests))
    while True:
        try:
            sys.path[:], thread_count, payload = pickle.load(requests)
        except EOFError, pickle.UnpicklingError:
            os._exit(0)
        try:
            if thread_count != resources.get_core_count():
                resources.set_thread_count(thread_count)
            task = pickle.loads(payload)
            send_reply("started", None)
            result = task()
            sys.stdout.flush()
            send_reply("result", result)
        except BaseException as error:
            sys.stdout.flush()
            send_reply("result", Failure.from_exception(error))


if __name__ == "__main__":
    serve_tasks()
