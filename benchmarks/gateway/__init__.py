"""`make bench`: the Gateway's speed, memory and size, on loopback. docs/performance.md gives the method."""
