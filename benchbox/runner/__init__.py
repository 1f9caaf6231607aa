"""The parent process: schedules tasks on an executor, and records their results."""
