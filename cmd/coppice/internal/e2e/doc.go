// Package e2e tests the built binary from outside: over stdio and its command
// line, with real git and real processes. It holds only tests.
package e2e
