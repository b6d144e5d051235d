"""Run the command in a process of its own, and strike it with a real signal or a full disk at an exact moment."""

import multiprocessing
import os
import re
import resource
import signal
import sys

import jax

from leafjax.cli.main import main
from leafjax.files import read_records
from leafjax.training.trainer import Trainer

FULL_DISK = "full disk"
# Each process is forked from one that has done the imports, which take longer than a tiny run.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["leafjax.workflows.train", "leafjax.training.loop"])


def outcome(run):
    """What must not depend on how often a run was stopped."""
    losses = [
        (row["epoch"], row["train_loss"], row["validation_loss"]) for row in read_records(run / "history.csv")
    ]
    return losses, (run / "model/weights.safetensors").read_bytes(), (run / "predictions.csv").read_bytes()


def struck(arguments, mishap, moment):
    """The exit status and standard error of a command that meets `mishap` just before `moment`.

    That is a pattern for one of Python's audit events with its arguments, such as `open .*leaf.png`, or `step 3`.
    """
    reader, writer = _FORKS.Pipe(duplex=False)
    settings = dict(os.environ), jax.config.jax_compilation_cache_dir
    process = _FORKS.Process(target=_victim, args=(arguments, mishap, moment, writer, *settings))
    process.start()
    writer.close()
    with reader, os.fdopen(reader.fileno(), closefd=False) as stream:
        errors = stream.read()
    process.join()
    return process.exitcode, errors


def _victim(arguments, mishap, moment, writer, environment, compiled):
    os.dup2(writer.fileno(), 2)
    os.environ.update(environment)
    signal.alarm(900)  # so that a hang fails the test
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children ignore it
    jax.config.update("jax_compilation_cache_dir", compiled)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 1e9)  # read it, but leave it whole
    waiting = [re.compile(moment)]

    def strike(event, details):
        if waiting and event.startswith(("open", "os.", "step")) and waiting[0].match(f"{event} {details}"):
            waiting.clear()
            if mishap == FULL_DISK:
                resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
            else:
                os.kill(os.getpid(), mishap)

    train = Trainer.train
    Trainer.train = lambda self, *given: sys.audit(f"step {given[1].start}") or train(self, *given)
    sys.addaudithook(strike)
    sys.argv = ["leafjax", *arguments]
    sys.exit(main())
