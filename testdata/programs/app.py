def slow_function():
    value = 0
    for number in range(10_000_000):
        value += number * number
    return value


slow_function()
