package queue

import "os"

// Seize gives e a slot, even if none is free.
func (q Queue) Seize(e Entry) error { return os.WriteFile(q.File(e)+runningSuffix, nil, 0o600) }
