package command

import "os"

// An input is a program's stdin, which can tell afterwards whether the program read it.
type input struct {
	reader, writer *os.File
	written        chan int
}

func newInput(content string) (input, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return input{}, err
	}
	in := input{reader, writer, make(chan int, 1)}
	go func() {
		n, _ := writer.WriteString(content)
		_ = writer.Close()
		in.written <- n
	}()
	return in, nil
}

// close is for when the program has gone. It reports whether that emptied the pipe.
func (in input) close() (wasRead bool) {
	defer in.reader.Close()
	_ = in.writer.Close()
	written := <-in.written
	left, _ := in.reader.Read(make([]byte, 1))
	return written > 0 && left == 0
}
