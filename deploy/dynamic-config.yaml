# Optional: Belayer works on a stock server, where each activity takes longer. The embedded server has the same values.

# The default of 20 polls a second makes every workflow task and activity wait up to 50 ms.
history.transferProcessorMaxPollRPS:
  - value: 2000

# Hands an activity to the worker that scheduled it, without a trip through the task queue.
system.enableActivityEagerExecution:
  - value: true
