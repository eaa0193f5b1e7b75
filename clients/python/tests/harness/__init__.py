"""Real servers, a faulty proxy, and a way to run one test on threads and on asyncio."""
