"""The locks for threads, and for the greenlets that gevent and eventlet put in their place."""
