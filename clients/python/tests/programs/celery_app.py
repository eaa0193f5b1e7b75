"""A Celery application whose broker is the lock server, which is in REDIS_URL."""

import os

from celery import Celery

import holdfast

URL = os.environ["REDIS_URL"]
app = Celery(broker=URL)
client = holdfast.from_url(URL, socket_timeout=None)


@app.task(name="work")
@holdfast.locked(client, "k", lease=3, wait=60)
def work():
    client.rpush("log", "in")
    client.blpop("go on", 0)
    client.rpush("log", "out")


@app.task(name="finish")
def finish(text):
    holdfast.resume(client, text).release()
