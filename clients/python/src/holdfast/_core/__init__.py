"""Every decision, written once as coroutines over a `Runtime`.

asyncio awaits them. The blocking runtime never suspends, so it runs each in a single step.
"""
