"""The path of a write: record, batch, range stream, push."""
