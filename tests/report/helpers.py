def clamp(value, low, high):
    # </td><script>alert("é")</script>
    return min(max(value, low), high)
