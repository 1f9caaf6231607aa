"""The tasks that workers run. Each is a plain function of a `DataSource` and configurations."""
