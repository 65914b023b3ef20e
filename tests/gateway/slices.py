"""Runs the Gateway's sliced work in one go."""


def finished(work):
    given = None
    while True:
        try:
            blocking = work.send(given)
        except StopIteration as end:
            return end.value
        given = blocking and blocking()
