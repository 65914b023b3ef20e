"""The processes of servers: their pipes, how many may run, and when one may start again."""
