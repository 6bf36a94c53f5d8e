package transcript

import (
	"os"
)

type logFile struct {
	file *os.File
	size int64
	err  error
}

// open also ends a last line that was cut short by a crash or a full disk.
func (f *logFile) open(path string) (err error) {
	if f.file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	f.size = info.Size()
	f.endLine()
	return nil
}

func (f *logFile) endLine() {
	var last [1]byte
	if _, err := f.file.ReadAt(last[:], f.size-1); err == nil && last[0] != '\n' {
		n, _ := f.file.WriteString("\n")
		f.size += int64(n)
	}
}

func (f *logFile) write(s string) {
	if f.err != nil {
		f.endLine()
	}
	n, err := f.file.WriteString(s)
	f.size += int64(n)
	if f.err == nil {
		f.err = err
	}
}

func (f *logFile) full() bool { return f.size >= maxBytes }
