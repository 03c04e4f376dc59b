"""Pickles, forks, signals and leases. Each program runs in an interpreter of its own."""

import multiprocessing
import pickle
import re
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ProcessPoolExecutor

import psutil
import pytest

import shoal
from daemons import ROOT, wait_for
from records import everything, read_all, run_map

PRELUDE = "import os, sys, time, shoal\nmaster = sys.argv[1]\n"


@pytest.fixture
def start(cluster):
    started = []

    def start_program(text):
        command = [sys.executable, "-X", "dev", "-u", "-c", PRELUDE + textwrap.dedent(text), cluster.address]
        pipe = subprocess.PIPE
        started.append(subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True))
        return started[-1]

    yield start_program
    for process in started:
        process.kill()
        process.communicate()


def output_of(process):
    out, errors = process.communicate(timeout=120)
    # Python 3.12 warns of any fork in a process that has threads.
    assert (process.returncode, re.sub(r".*DeprecationWarning: .*fork.*\n(  .*\n)?", "", errors)) == (0, "")
    return out


def is_listed(cluster, name):
    return name in str(cluster.get("applications?limit=1000"))


def test_a_pickled_shuffle_works_in_other_processes(app):
    shuffle = app.shuffle(maps=4, partitions=6)
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert all(pool.map(run_map, [shuffle] * 4, range(4)))
        assert pool.submit(read_all, shuffle).result() == everything(shuffle, range(4))
        with pytest.raises(shoal.InvalidArgumentError, match="map must be"):
            pool.submit(run_map, shuffle, 4).result()
    with pytest.raises(TypeError, match="make the writer in the task"):
        pickle.dumps(shuffle.writer(0))


def test_a_fork_leaves_the_parents_work_alone_and_the_child_can_do_its_own(start):
    program = start("""
        import threading
        record = os.urandom(3 << 20)
        with shoal.connect(master) as app:
            done, shuffle = app.shuffle(maps=1, partitions=1), app.shuffle(maps=9, partitions=1)
            with done.writer(0) as writer:
                for _ in range(8):
                    writer.write(0, record)
            read = done.read(0)
            next(read)
            forking = True
            def keep_busy():
                while forking:
                    done.sizes()
            (busy := threading.Thread(target=keep_busy)).start()
            with shuffle.writer(0) as writer:
                writer.write(0, record)
                for child in range(1, 9):
                    if os.fork() == 0:
                        for inherited in (lambda: writer.write(0, b""), writer.commit, lambda: next(read)):
                            try:
                                inherited()
                                sys.exit("it was allowed")
                            except shoal.ShoalError as error:
                                assert "before a fork" in str(error) or error.code == "CLOSED"
                        with shuffle.writer(child) as own:
                            own.write(0, next(done.read(0)))
                        assert len(app.shuffles()) == 2
                        sys.exit()
                    assert os.wait()[1] == 0
                writer.write(0, record)
            forking = False
            busy.join()
            print(list(read) == [record] * 7, list(shuffle.read(0)) == [record] * 10)
    """)
    assert output_of(program) == "True True\n"


def test_a_lease_outlasts_a_call_that_holds_the_interpreter(start):
    program = start("""
        import ctypes
        with shoal.connect(master, ttl=4) as app:
            shuffle = app.shuffle(maps=1, partitions=1)
            with shuffle.writer(0) as writer:
                writer.write(0, os.urandom(2 << 20))
                ctypes.PyDLL(None).sleep(11)
            print(len(next(shuffle.read(0))))
    """)
    assert output_of(program) == f"{2 << 20}\n"


def test_nothing_renews_a_lease_after_a_kill_even_while_a_forked_child_lives(cluster, start):
    program = start("""
        app = shoal.connect(master, name="to be killed", ttl=3)
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        print("ready")
        time.sleep(100)
    """)
    assert program.stdout.readline() == "ready\n"
    (keeper,) = [one for one in psutil.Process(program.pid).children() if "keeper" in str(one.cmdline())]
    assert is_listed(cluster, "to be killed")
    program.kill()
    wait_for(lambda: not is_listed(cluster, "to be killed"))
    assert not keeper.is_running() or keeper.status() == psutil.STATUS_ZOMBIE


def test_a_closed_application_expires_and_leaves_no_process_or_thread(cluster, start):
    program = start("""
        import psutil, threading
        with shoal.connect(master, name="to be closed", ttl=3) as app:
            shuffle = app.shuffle(partitions=1)
        sys.stdin.readline()
        print(psutil.Process().children(), threading.active_count(), "pyarrow" in sys.modules)
    """)
    wait_for(lambda: is_listed(cluster, "to be closed"))
    wait_for(lambda: not is_listed(cluster, "to be closed"))
    assert output_of(program) == "[] 1 False\n"


def test_ctrl_c_interrupts_a_wait_and_the_client_goes_on(start):
    program = start("""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with shoal.connect(master) as app:
            shuffle = app.shuffle(maps=1, partitions=1)
            def write_on():
                with shuffle.writer(0) as writer:
                    for _ in range(2000):
                        writer.write(0, bytes(1 << 20))
                        time.sleep(0.001)
            for wait in (lambda: list(shuffle.read(0, wait=1000)), write_on):
                try:
                    print("waiting")
                    wait()
                except KeyboardInterrupt:
                    print(shuffle.status().pending)
            with shuffle.writer(0) as writer:
                writer.write(0, b"after")
            print(list(shuffle.read(0)))
    """)
    for _ in range(2):
        assert program.stdout.readline() == "waiting\n"
        with pytest.raises(subprocess.TimeoutExpired):
            program.wait(0.3)
        program.send_signal(signal.SIGINT)
        assert program.stdout.readline() == "[0]\n"
    assert output_of(program) == "[b'after']\n"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_docs_programs_run_as_written(cluster, tmp_path, page):
    programs = re.findall(r"```python\n(import .*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert programs
    for text in programs:
        (tmp_path / "job.py").write_text(text.replace("localhost:9097", cluster.address))
        done = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.splitlines() == re.findall(r"print\(.*\)  # (.*)", text) != []
