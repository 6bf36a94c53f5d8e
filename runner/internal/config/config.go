// Package config reads the settings of the environment and the config file, and resolves paths by them.
// It may import task, text and textfile.
package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Variables that a task's agent inherits, and that a nested Coppice reads.
const (
	DepthVariable = "COPPICE_DEPTH"
	TaskVariable  = "COPPICE_TASK_ID"
)

// Config is every setting, checked and with absolute paths.
type Config struct {
	File
	// Path is where the config file is, or would be.
	Path        string
	Home        string
	Transcripts string
	Cwd         string
	// Root is the folder that path arguments must stay inside, with symlinks resolved; "" is no limit.
	Root            string
	AgyBin          string
	Log             slog.Level
	IdleTimeout     time.Duration
	WallTimeout     time.Duration
	Retention       time.Duration
	DenyAutoApprove bool
	// Depth counts the tasks that this process runs inside. Parent is the id of the innermost.
	Depth  int
	Parent string
}

// File is what the user's config file can set.
type File struct {
	DefaultBackend string   `toml:"default_backend"`
	MaxParallel    int      `toml:"max_parallel"`
	MaxDepth       int      `toml:"max_depth"`
	AllowCommands  []string `toml:"allow_commands"`
	// CommandTimeoutMS bounds each setup, check and hook.
	CommandTimeoutMS int                `toml:"command_timeout_ms"`
	PoolSize         int                `toml:"pool_size"`
	PoolMaxMB        int                `toml:"pool_max_mb"`
	ConfineWritable  []string           `toml:"confine_writable"`
	ClientWaitMS     map[string]int     `toml:"client_wait_ms" keys:"anycase"`
	Backends         map[string]Backend `toml:"backends"`
	StallAfterMS     int                `toml:"stall_after_ms"`
	Webhooks         []Webhook          `toml:"webhooks"`
	MCPEvents        bool               `toml:"mcp_events"`
	// CommitTrailer has a landing's message name its task.
	CommitTrailer bool `toml:"commit_trailer"`
}

// CommandTimeout is CommandTimeoutMS as a duration.
func (f File) CommandTimeout() time.Duration {
	return time.Duration(f.CommandTimeoutMS) * time.Millisecond
}

// StallAfter is StallAfterMS as a duration.
func (f File) StallAfter() time.Duration { return time.Duration(f.StallAfterMS) * time.Millisecond }

// A Webhook is one table of [[webhooks]].
type Webhook struct {
	URL string `toml:"url"`
	// Secrets each sign every message, so that a receiver can move from one to the next.
	Secrets []string `toml:"secrets"`
	// Events is the kinds of attention to send; all if it is empty.
	Events []string `toml:"events"`
}

// A Backend is one table under [backends].
type Backend struct {
	// Type defaults to the table's name, where that is a built-in back end.
	Type string `toml:"type"`
	// Argv is the whole command line, for the types that have no program of their own.
	Argv []string          `toml:"argv"`
	Bin  string            `toml:"bin"`
	Args []string          `toml:"args"`
	Env  map[string]string `toml:"env"`

	Model           string            `toml:"model"`
	Aliases         map[string]string `toml:"aliases"`
	MaxParallel     int               `toml:"max_parallel"`
	RetryPatienceMS int               `toml:"retry_patience_ms"`
	Enabled         bool              `toml:"enabled"`
	// ConfineWritable is added to the config's own list.
	ConfineWritable []string `toml:"confine_writable"`
}

// Load reads the config file, and then the environment, which takes precedence.
func Load() (Config, error) {
	c := Config{File: File{
		DefaultBackend: "agy", MaxParallel: 8, MaxDepth: 2, CommandTimeoutMS: 1_800_000, StallAfterMS: 600_000,
		PoolSize: 4, PoolMaxMB: 4096, CommitTrailer: true,
	}}
	var env environment
	c.Path = env.path("COPPICE_CONFIG", userDir("XDG_CONFIG_HOME", ".config", "config.toml"))
	if err := c.readFile(); err != nil {
		return Config{}, err
	}
	c.Home = env.path("COPPICE_HOME", userDir("XDG_STATE_HOME", ".local/state", ""))
	if c.Home == "" {
		return Config{}, errors.New("there is no home folder to keep state in: set COPPICE_HOME")
	}
	c.Transcripts = env.path("AGY_MCP_STATE_DIR", filepath.Join(c.Home, "tasks"))
	c.Cwd = env.dir("AGY_MCP_CWD")
	if root := env.dir("AGY_MCP_ROOT"); root != "" {
		c.Root = Resolve(root)
	}
	c.AgyBin = env.text("AGY_BIN", "agy")
	if strings.ContainsRune(c.AgyBin, filepath.Separator) {
		c.AgyBin = env.path("AGY_BIN", "")
	}
	c.DefaultBackend = env.text("COPPICE_BACKEND", c.DefaultBackend)
	c.MaxParallel = env.number("COPPICE_MAX_PARALLEL", c.MaxParallel, 1, 1024)
	c.IdleTimeout = time.Duration(env.number("AGY_MCP_IDLE_TIMEOUT_MS", 900_000, 0, 1<<31-1)) * time.Millisecond
	c.WallTimeout = time.Duration(env.number("AGY_MCP_PRINT_TIMEOUT_MS", 0, 0, 1<<31-1)) * time.Millisecond
	c.Retention = time.Duration(env.number("AGY_MCP_RETENTION_DAYS", 7, 0, 36500)) * 24 * time.Hour
	c.DenyAutoApprove = env.flag("AGY_MCP_DENY_AUTO_APPROVE")
	c.Depth, c.Parent = env.number(DepthVariable, 0, 0, 1000), env.text(TaskVariable, "")
	if level := env.text("COPPICE_LOG", "warn"); c.Log.UnmarshalText([]byte(level)) != nil {
		env.reject("COPPICE_LOG", "debug, info, warn or error")
	}
	return c, env.err
}

// BackendSource names the variable or the line that DefaultBackend came from.
func (c Config) BackendSource() string {
	if new(environment).text("COPPICE_BACKEND", "") != "" {
		return "COPPICE_BACKEND"
	}
	return Where(c.Path, "default_backend") + ": default_backend"
}

func (c *Config) readFile() error {
	switch err := DecodeFile(c.Path, &c.File); {
	case errors.Is(err, fs.ErrNotExist) && os.Getenv("COPPICE_CONFIG") == "":
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("COPPICE_CONFIG: %w", err)
	case err != nil:
		return err
	}
	return c.checkFile()
}

// checkFile refuses the first value that is out of range.
func (c *Config) checkFile() error {
	const most = 1<<31 - 1
	for _, n := range []struct {
		key                string
		value, least, most int
	}{
		{"max_parallel", c.MaxParallel, 1, most},
		{"max_depth", c.MaxDepth, 1, most},
		{"command_timeout_ms", c.CommandTimeoutMS, 1, most},
		{"stall_after_ms", c.StallAfterMS, 1, most},
		{"pool_size", c.PoolSize, 0, 64},
		{"pool_max_mb", c.PoolMaxMB, 1, most},
	} {
		if n.value < n.least || n.value > n.most {
			return fmt.Errorf("%s: %s must be from %d to %d", Where(c.Path, n.key), n.key, n.least, n.most)
		}
	}
	if slices.ContainsFunc(c.ConfineWritable, IsRelative) {
		return fmt.Errorf("%s: confine_writable takes absolute paths, or ones that start with ~/",
			Where(c.Path, "confine_writable"))
	}
	for client, ms := range c.ClientWaitMS {
		if ms < 0 {
			return fmt.Errorf("%s: client_wait_ms.%s must be 0 or more", Where(c.Path, "client_wait_ms", client), client)
		}
	}
	return nil
}

// userDir follows the XDG rules, under which a relative path is ignored.
func userDir(variable, underHome, name string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return filepath.Join(dir, "coppice", name)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, filepath.FromSlash(underHome), "coppice", name)
}
