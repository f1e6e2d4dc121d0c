"""The statistics around a decomposition. They work on sources and plain arrays, and know nothing of labels."""
