"""What every other package stands on: values, records, validation, limits, locks and backends."""
