package proc

import "os"

// UserProcesses returns the arguments of each of this user's processes, by id.
func UserProcesses() map[int][]string {
	table, _ := processes()
	mine := map[int][]string{}
	for _, p := range table {
		if !p.zombie && owner(p.PID) == os.Getuid() {
			mine[p.PID] = arguments(p.PID)
		}
	}
	return mine
}
