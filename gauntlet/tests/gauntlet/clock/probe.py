"""Prints each way of reading the time as `name seconds`, and fails if dates or sleeps break."""

# Old ways of reading the time are probed too, on Python 3.9 and up.
# ruff: noqa: DTZ002, DTZ003, UP017

import asyncio
import calendar
import logging
import pickle
import subprocess
import sys
import time
from datetime import date, datetime, timezone


class Later(datetime):
    pass


def show(name: str, seconds: float) -> None:
    print(name, int(seconds))


def parsed(text: str) -> float:
    return time.mktime(time.strptime(text))


record = logging.makeLogRecord({})
child = [sys.executable, "-c", "import time; print(time.time())"]

show("time", time.time())
show("time_ns", time.time_ns() // 10**9)
show("clock_gettime", time.clock_gettime(time.CLOCK_REALTIME))
show("clock_gettime_ns", time.clock_gettime_ns(time.CLOCK_REALTIME) // 10**9)
show("gmtime", calendar.timegm(time.gmtime()))
show("localtime", time.mktime(time.localtime()))
show("strftime", parsed(time.strftime("%a %b %d %H:%M:%S %Y")))
show("ctime", parsed(time.ctime()))
show("asctime", parsed(time.asctime()))
show("datetime.now", datetime.now().timestamp())
show("datetime.now-utc", datetime.now(timezone.utc).timestamp())
show("datetime.utcnow", calendar.timegm(datetime.utcnow().timetuple()))
show("datetime.today", datetime.today().timestamp())
show("date.today", datetime.combine(date.today(), datetime.now().time()).timestamp())
show("subclass", Later.now().timestamp())
show("pickle", pickle.loads(pickle.dumps(datetime.now())).timestamp())
show("logging", record.created)
show("child", float(subprocess.check_output(child)))

assert type(datetime.now()) is datetime and type(date.today()) is date
assert type(Later.now()) is Later and isinstance(datetime.now(), date)
assert time.gmtime(0).tm_year == 1970
assert pickle.loads(pickle.dumps(time.time)) is time.time
assert logging.Formatter("%(asctime)s").format(record)
before = time.monotonic(), time.clock_gettime(time.CLOCK_MONOTONIC)
time.sleep(0.01)
asyncio.run(asyncio.sleep(0.01))
assert time.monotonic() - before[0] > 0.015
assert time.clock_gettime(time.CLOCK_MONOTONIC) - before[1] > 0.015
