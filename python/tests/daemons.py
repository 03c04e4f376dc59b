"""Real masters and workers, which test/python/host.ts runs."""

import json
import re
import subprocess
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[2]


class Host:
    def __init__(self):
        command = ["node", "--import", "./test/support/run-typescript.js", "test/python/host.ts"]
        self.process = subprocess.Popen(
            command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def call(self, name, *args):
        print(json.dumps([name, *args]), file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer.get("result")

    def close(self):
        self.process.communicate(timeout=60)


class Cluster:
    """`masters` and `workers` are lists of dicts, each with a pid and a url."""

    def __init__(self, host, workers=2, masters=1, config=None):
        self.host = host
        vars(self).update(host.call("start", workers, masters, config or {}))

    def call(self, name, *args):
        return self.host.call(name, self.id, *args)

    def kill_worker(self, index):
        self.call("killWorker", index)

    def start_worker(self, index):
        vars(self).update(self.call("startWorker", index))

    def restart_master(self):
        vars(self).update(self.call("restartMaster"))

    def get(self, path):
        with urllib.request.urlopen(f"{self.masters[0]['url']}/api/v1/{path}", timeout=20) as response:
            return json.load(response)

    def metric(self, name):
        """Adds up the workers' values."""
        total = 0
        for worker in self.workers:
            with urllib.request.urlopen(f"{worker['url']}/metrics", timeout=20) as response:
                values = re.findall(rf"^{name}(?:{{.*}})? (\S+)", response.read().decode(), re.MULTILINE)
            assert values, f"there is no metric {name}"
            total += sum(map(float, values))
        return total

    def pushed_bytes(self):
        return self.metric("shoal_worker_pushed_bytes_total")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it has not happened in time"
        time.sleep(0.05)
    return value
