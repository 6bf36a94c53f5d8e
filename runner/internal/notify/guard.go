package notify

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
)

// A Guard lets a URL that a client supplied reach public addresses only.
type Guard struct {
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Roots is nil for the system's certificates.
	Roots *x509.CertPool
}

// SystemGuard uses the real network.
func SystemGuard() Guard {
	return Guard{Resolve: net.DefaultResolver.LookupNetIP, Dial: new(net.Dialer).DialContext}
}

// transport uses no proxy, which would resolve the name again.
func (g Guard) transport() http.RoundTripper {
	return &http.Transport{DialContext: g.dial, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: g.Roots}}
}

// dial resolves the name once and connects to the addresses that it checked, so DNS cannot change in between.
func (g Guard) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		if addresses, err = g.Resolve(ctx, "ip", host); err != nil {
			return nil, err
		}
	}
	if len(addresses) == 0 || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !isPublic(a) }) {
		return nil, fmt.Errorf("%s is not a public address", host)
	}
	for _, a := range addresses {
		if conn, err = g.Dial(ctx, network, net.JoinHostPort(a.Unmap().String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

// reserved has the ranges that netip counts as global but that reach no public host, or that embed an
// IPv4 address.
var reserved = []string{
	"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24",
	"198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",
	"::/3", "2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20", "4000::/2", "8000::/1",
}

func isPublic(a netip.Addr) bool {
	a = a.Unmap()
	return a.IsGlobalUnicast() && !a.IsPrivate() && a.Zone() == "" &&
		!slices.ContainsFunc(reserved, func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(a) })
}
