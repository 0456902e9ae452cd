"""Each feature that users wait for, timed beside its peers."""
