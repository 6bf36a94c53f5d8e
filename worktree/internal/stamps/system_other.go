//go:build !linux && !darwin

package stamps

// Now is before every file here, so that no stamp is relied on.
func Now() Time { return 0 }

type dir struct{ path string }

func openRoot(string) (*dir, error)    { return nil, errUnreliable }
func (*dir) open(string) (*dir, error) { return nil, errUnreliable }
func (*dir) stat(string) (info, error) { return info{}, errUnreliable }
func (*dir) close()                    {}
