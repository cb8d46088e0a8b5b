"""Running tasks in worker processes that each use one thread and at most one GPU, and end with the command."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from bdb import BdbQuit
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from itertools import chain, cycle, islice
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
import joblib
import psutil
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from fewlabel.core.environment import environment
from fewlabel.core.errors import InputError
from fewlabel.core.messages import Settings
from fewlabel.data.dataset import Source
from fewlabel.data.examples import PackedArrays, Table
from fewlabel.records.store import Store
from fewlabel.study.stacks import wants_gpu
from fewlabel.study.tasks import CardLost, Fold, Task, make_tasks, run_task

# Sums are ordered differently on several threads, so a fold always gets one, and scores never depend on the machine.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# By default glibc hands each step's large tensors back to the kernel, and pays to fault them in again.
KEEP_HEAP = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20)}
WORKER_BYTES, NETWORK_WORKER_BYTES = 400 * 2**20, 1200 * 2**20  # that a process needs beside its data
DATA_COPIES = 6  # that a fold makes while it splits, scales and fits
VECTOR_BYTES = 1536  # of a text, by the default encoder
CONTEXT_BYTES, FOLD_BYTES = 2**30, 2**30  # of a card, for a process and for a single fold's network
STACK_SHARE = 0.35  # of a card, for a stack


def run_folds(
    folds: Sequence[Fold],
    store: Store,
    workers: int | None,
    done: Callable[[int], object],
    repeats_per_job: int | None = None,
) -> None:
    """Run every fold, and tell `done` how many each task ends. `workers=None` takes every core that memory allows."""
    encode_ahead(folds)
    plans = {plan for plan, _, _ in folds}
    cards = usable_cards() if any(map(wants_gpu, plans)) else {}
    tasks = make_tasks(folds, min((total for _, total in cards.values()), default=0), repeats_per_job)
    n_workers = min(workers or default_workers(tasks), len(tasks))
    if n_workers <= 1:
        with one_thread():
            for task in tasks:
                run_task(task, store, min(cards, default=0))
                done(task.n_folds)
        return
    # The workers that get no card take only tasks that need none.
    gpus = chain(cycle(cards) if workers else _seats(cards, tasks), cycle([None]))
    pool = [_Worker(store, gpu) for gpu in islice(gpus, n_workers)]
    for_gpu: deque[Task] = deque()
    for_any: deque[Task] = deque()

    def queue_of(task: Task) -> deque[Task]:
        return for_gpu if cards and any(map(wants_gpu, task.plans)) else for_any

    for task in tasks:
        queue_of(task).append(task)
    try:
        while True:
            for worker in pool:
                waiting = for_gpu if for_gpu and worker.gpu is not None else for_any
                if waiting and worker.task is None:
                    worker.begin(waiting.popleft())
            busy = {worker.pipe: worker for worker in pool if worker.task}
            if not busy:
                return
            for pipe in wait(list(busy)):
                task, rest = busy[pipe].finish()  # type: ignore[index]
                queue_of(task).extendleft(rest)
                done(task.n_folds - sum(one.n_folds for one in rest))
    finally:
        for worker in pool:
            worker.stop()


def encode_ahead(folds: Sequence[Fold]) -> None:
    """Have each frozen encoder fill its cache in this process, on all cores or a GPU, so that no worker loads one."""
    done = set()
    for plan, repeat, fold in folds:
        data = (plan.source, None) if plan.source.fixed else (plan.source, (plan.protocol.seed, repeat, fold))
        for embedding in filter(None, [*plan.frozen_embeddings, plan.protocol.embedding]):
            if (work := (data, repr(embedding.get_params()))) not in done:
                dataset = plan.source.fixed or plan.protocol.fold_of(plan.source, repeat, fold).dataset
                embedding.prepare(dataset.examples, dataset.outcome)
                done.add(work)


def default_workers(tasks: Sequence[Task]) -> int:
    """Return a worker for each core, or as many as the free memory or a Slurm job's share of it can hold."""
    plans = {task.plans[0] for task in tasks}
    data_bytes = [_bytes_held(source) for source in {plan.source for plan in plans}]
    own_bytes = NETWORK_WORKER_BYTES if any(plan.accelerators for plan in plans) else WORKER_BYTES
    each = own_bytes + sum(data_bytes) + DATA_COPIES * max(data_bytes, default=0)
    memory = psutil.virtual_memory().available
    if granted := os.environ.get("SLURM_MEM_PER_NODE"):
        memory = min(memory, int(granted) * 2**20)
    return max(1, min(joblib.cpu_count(), memory // each))


def usable_cards() -> dict[int, tuple[int, int]]:
    """Return each GPU's free and total bytes. This imports PyTorch, so call it only for a study that has a network."""
    from fewlabel.nn import devices

    return devices.usable_cards()


def _seats(cards: dict[int, tuple[int, int]], tasks: Sequence[Task]) -> list[int]:
    """Return the cards in turn, each as often as its free memory holds a worker, and at least once."""
    on_gpu = [task for task in tasks if wants_gpu(task.plans[0])]
    sources = {task.plans[0].source for task in on_gpu} if cards else set()
    data_bytes = max((getattr(source.whole().examples, "nbytes", 0) for source in sources), default=0)
    seats = []
    for gpu, (free, total) in cards.items():
        network = STACK_SHARE * total if any(task.stack for task in on_gpu) else FOLD_BYTES
        resident = data_bytes if data_bytes <= free / 2 else 0  # larger data are read in each step
        seats += [(turn, gpu) for turn in range(max(1, int(free // (CONTEXT_BYTES + network + resident))))]
    return [gpu for _, gpu in sorted(seats)]


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit this process to one thread for a while, as a worker always is."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else None
    with environment(ONE_THREAD), threadpool_limits(1):
        try:
            if torch:
                torch.set_num_threads(1)
            yield
        finally:
            if torch:
                torch.set_num_threads(threads)


def _bytes_held(source: Source) -> int:
    if source.fixed is None:
        return 0
    examples = source.fixed.examples
    if isinstance(examples, Table):
        return 8 * examples.frame.size + VECTOR_BYTES * len(examples) * len(examples.texts)
    return examples.nbytes if isinstance(examples.source, PackedArrays) else 0


class _Worker:
    """One process at a time, started again if it dies. A pool would lose all its tasks with any one worker."""

    def __init__(self, store: Store, gpu: int | None) -> None:
        self.store, self.gpu = store, gpu
        self.task: Task | None = None
        self.process: Any = None
        self.source: Source | None = None  # the data that the process holds

    def begin(self, task: Task) -> None:
        if self.process is None:
            self._start()
        self.task = task
        source = task.plans[0].source
        # The data are sent once, not with each fold.
        message = _pickled(task.on(None), None if source is self.source else source)
        self.source = source
        # A large message waits for the worker's imports, which must not hold up the other workers' start.
        threading.Thread(target=_send, args=(self.pipe, message), daemon=True).start()

    def finish(self) -> tuple[Task, list[Task]]:
        """Return the task that ended, and what is left of it for another process."""
        task, self.task = self.task, None
        assert task is not None
        try:
            error = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.stop()
            return task, self._after_crash(task)
        if isinstance(error, list):  # its card is lost
            self.stop()
            return task, [Task(task.plans, places, notes=notes) for places, notes in error]
        if error is not None:
            raise error
        return task, []

    def stop(self) -> None:
        if self.process is not None:
            with suppress(psutil.NoSuchProcess):
                psutil.Process(self.process.pid).kill()
            self.process.join()
            self.process = None

    def _after_crash(self, task: Task) -> list[Task]:
        if len(task.plans) > 1:  # find the cell that is to blame, and spare the others
            return [replace(task, plans=[plan]) for plan in task.plans]
        if task.stack:  # alone, each fold needs less memory
            return task.alone("Its process was killed or crashed.")
        cause = "Its process was killed or crashed. If memory ran out, lower workers=."
        self.store.write_failure(task.plans[0].cell.cell_id, *task.places[0], cause, "")
        return []

    def _start(self) -> None:
        # A fork would inherit CUDA and OpenMP state, and Python's own spawn would run the user's script again.
        context = get_context("loky")
        self.pipe, far_end = context.Pipe()
        self.source = None
        arguments = far_end, self.store, os.getpid(), self.gpu or 0
        process = context.Process(target=_serve, args=arguments, env=ONE_THREAD | KEEP_HEAP)
        process.start()
        self.process = process
        far_end.close()


def _pickled(task: Task, source: Source | None) -> bytes:
    """Pickle a notebook's code, and the user's modules as they are in this session, by value."""
    names = {name for plan in task.plans for name in plan.session_modules} & sys.modules.keys()
    for name in names:
        cloudpickle.register_pickle_by_value(sys.modules[name])
    try:
        return cloudpickle.dumps((task, source))
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"Cannot send the method to other processes: {error}. To run it in this one, add: ",
            Settings({"workers": 1}),
        ) from error
    finally:
        for name in names:
            cloudpickle.unregister_pickle_by_value(sys.modules[name])


def _send(pipe: Connection, message: bytes) -> None:
    with suppress(OSError):  # the worker died, which its reader will notice
        pipe.send_bytes(message)


def _serve(pipe: Connection, store: Store, parent: int, gpu: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the command handles it
    gc.set_threshold(100_000)  # as the command does, since imports make many objects that last
    die_with(parent)
    if gpu:
        import torch

        torch.cuda.set_device(gpu)  # for a user's own learner, which asks for plain "cuda"
    source = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            task, sent = cloudpickle.loads(pipe.recv_bytes())
            source = source if sent is None else sent
            try:
                run_task(task.on(source), store, gpu)
            except CardLost as lost:
                pipe.send([(one.places, one.notes) for one in lost.rest])
            except BdbQuit:  # a worker has no terminal
                pipe.send(InputError("A fold reached a breakpoint. To debug it, add: ", Settings({"workers": 1})))
            except OSError as error:  # such as a full disk, which ends the command
                pipe.send(error)
            else:
                pipe.send(None)


@cache
def die_with(pid: int) -> None:
    """End this process soon after that one does, even if it was killed outright."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            command = psutil.Process(pid)
            while command.is_running() and command.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
