package confine

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Check says why this machine cannot confine, or returns nil.
func Check() error {
	// Before version 3 any file could still be truncated.
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < 3 {
		return fmt.Errorf("it needs Landlock version 3 (Linux 6.2), and this kernel offers %d", max(version, 0))
	}
	return nil
}

func restrictAndRun(writable, argv []string) error {
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	rules := []landlock.Rule{
		landlock.RODirs("/"),
		landlock.RWFiles("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts").IgnoreIfMissing(),
	}
	for _, path := range writable {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			// Without refer, a rename from one folder to another fails.
			rules = append(rules, landlock.RWDirs(path).WithRefer())
		} else if err == nil {
			rules = append(rules, landlock.RWFiles(path))
		}
	}
	if err := landlock.V3.RestrictPaths(rules...); err != nil {
		return err
	}
	return syscall.Exec(program, argv, os.Environ())
}
