//go:build linux

package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
)

// An ide is a stand-in for the Antigravity IDE's language server. It obeys a message's
// lines that start with @, waits for leave before each write and command, and gives its
// steps two at a time.
type ide struct {
	*httptest.Server
	w *world

	mu       sync.Mutex
	cascades map[string]*cascade
	messages []string
	// ignoring counts the answers that it will yet refuse as stale.
	ignoring int
}

type cascade struct {
	steps   []args
	running bool
	answers chan bool
	cancel  context.CancelFunc
}

const ideToken, ideModel = "the-token", "MODEL_PLACEHOLDER_M7"

// withIDE has a window open on the checkout, on the folder of all worktrees, and on each that exists.
func (w *world) withIDE() *ide {
	i := &ide{w: w, cascades: map[string]*cascade{}}
	i.Server = httptest.NewTLSServer(i)
	w.t.Cleanup(i.Close)
	w.env = append(w.env, fmt.Sprint("ANTIGRAVITY_PORT=", i.Listener.Addr().(*net.TCPAddr).Port), "ANTIGRAVITY_CSRF="+ideToken)
	w.configure("", "[backends.antigravity-ide]\nenabled = true\nmodel = 'gemini-high'")
	return i
}

type ideCall struct {
	CascadeID, Source string
	StepOffset        int
	Items             []struct{ Text string }
	CascadeConfig     struct {
		PlannerConfig struct{ RequestedModel struct{ Model string } }
	}
	Interaction struct {
		StepIndex                               int
		RunCommand, FilePermission, AskQuestion *struct{ Confirm, Allow bool }
	}
}

func (i *ide) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call ideCall
	_ = json.NewDecoder(r.Body).Decode(&call)
	i.mu.Lock()
	defer i.mu.Unlock()
	status, reply := http.StatusForbidden, args{"message": "invalid CSRF token"}
	if r.Header.Get("X-Codeium-Csrf-Token") == ideToken {
		status, reply = i.answer(filepath.Base(r.URL.Path), call)
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply)
}

func (i *ide) answer(method string, call ideCall) (int, args) {
	switch c := i.cascades[call.CascadeID]; {
	case method == "GetWorkspaceInfos":
		var infos []args
		worktrees, _ := filepath.Glob(i.w.state + "/worktrees/*/*")
		for _, folder := range append(worktrees, i.w.repo, i.w.state+"/worktrees") {
			infos = append(infos, args{"workspaceUri": "file://" + folder})
		}
		return 200, args{"workspaceInfos": infos}
	case method == "GetUserStatus":
		return 200, args{"userStatus": args{"cascadeModelConfigData": args{"clientModelConfigs": []args{
			{"label": "Gemini 9 Pro (High)", "modelOrAlias": args{"model": ideModel}}, {"label": "Gemini 9 Pro (Low)", "modelOrAlias": args{"model": "MODEL_PLACEHOLDER_M6"}},
		}}}}
	case method == "StartCascade" && call.Source != "":
		call.CascadeID = rand.Text()
		i.cascades[call.CascadeID] = &cascade{answers: make(chan bool, 1), cancel: func() {}}
		return 200, args{"cascadeId": call.CascadeID}
	case method == "GetAllCascadeTrajectories":
		summaries := args{}
		for id, c := range i.cascades {
			if len(c.steps)%3 != 0 { // a live one can drop out
				summaries[id] = args{"status": c.status(), "stepCount": len(c.steps)}
			}
		}
		return 200, args{"trajectorySummaries": summaries}
	case c == nil:
		return 404, args{"message": "no such method or cascade"}
	default:
		return i.answerFor(c, method, call)
	}
}

func (c *cascade) status() string {
	return "CASCADE_RUN_STATUS_" + map[bool]string{true: "RUNNING", false: "IDLE"}[c.running]
}

func (i *ide) answerFor(c *cascade, method string, call ideCall) (int, args) {
	switch method {
	case "GetCascadeTrajectory":
		return 200, args{"status": c.status(), "numTotalSteps": len(c.steps)}
	case "GetCascadeTrajectorySteps":
		return 200, args{"steps": c.steps[call.StepOffset:min(call.StepOffset+2, len(c.steps))]}
	case "SendUserCascadeMessage":
		if call.CascadeConfig.PlannerConfig.RequestedModel.Model == "" {
			return 500, args{"message": "neither PlanModel nor RequestedModel specified"}
		}
		var ctx context.Context
		ctx, c.cancel = context.WithCancel(i.w.t.Context())
		c.running, i.messages = true, append(i.messages, call.Items[0].Text)
		go i.work(ctx, c, call.Items[0].Text)
	case "CancelCascadeInvocation":
		c.cancel()
	case "HandleCascadeUserInteraction":
		in := call.Interaction
		if i.ignoring--; i.ignoring >= 0 || c.steps[in.StepIndex]["status"] != "CORTEX_STEP_STATUS_WAITING" {
			return 500, args{"message": "input not registered"}
		}
		c.steps[in.StepIndex]["status"] = "CORTEX_STEP_STATUS_RUNNING"
		c.answers <- in.RunCommand != nil && in.RunCommand.Confirm || in.FilePermission != nil && in.FilePermission.Allow || in.AskQuestion != nil
	}
	return 200, args{}
}

func (i *ide) locked(act func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	act()
}

func (i *ide) work(ctx context.Context, c *cascade, message string) {
	defer i.locked(func() { c.running = false })
	add := func(kind, status string, step args) args {
		i.locked(func() {
			step["type"], step["status"] = "CORTEX_STEP_TYPE_"+kind, "CORTEX_STEP_STATUS_"+status
			c.steps = append(c.steps, step)
		})
		return step
	}
	ask := func(kind string, step args, act func()) {
		add(kind, "WAITING", step)
		status := "CANCELED"
		select {
		case allowed := <-c.answers:
			if allowed {
				act()
				status = "DONE"
			}
		case <-ctx.Done():
		}
		i.locked(func() { step["status"] = "CORTEX_STEP_STATUS_" + status })
	}
	add("USER_INPUT", "DONE", args{})
	add("PLANNER_RESPONSE", "DONE", args{})
	add("VIEW_FILE", "ERROR", args{"error": args{"shortError": "no such file"}})
	dir, answer := "", "Done."
	if match := workDir.FindStringSubmatch(message); match != nil {
		dir = match[1]
	} else if strings.Contains(i.w.read("../habit"), "nag") {
		message = "@notify"
	}
	for line := range strings.Lines(message) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		name, content, _ := strings.Cut(rest, " ")
		switch file := filepath.Join(dir, name); verb {
		case "@say":
			answer = rest
		case "@mute":
			return
		case "@write":
			ask("CODE_ACTION", args{"requestedInteraction": args{"filePermission": args{"absolutePathUri": "file://" + file}}}, func() { _ = os.WriteFile(file, []byte(content+"\n"), 0o644) })
		case "@run":
			ask("RUN_COMMAND", args{"runCommand": args{"commandLine": rest}, "requestedInteraction": args{"runCommand": args{}}}, func() { _ = i.w.in(dir).command("sh", "-c", rest).Run() })
		case "@open":
			ask("VIEW_FILE", args{"requestedInteraction": args{"filePermission": args{"absolutePathUri": "file://" + file}}}, func() { answer += " " + name })
		case "@sum-up":
			add("PLANNER_RESPONSE", "DONE", args{"plannerResponse": args{"response": "Let me start."}})
			add("TASK_BOUNDARY", "DONE", args{"taskBoundary": args{"taskSummary": "In sum."}})
			return
		case "@ask":
			ask("ASK_QUESTION", args{"requestedInteraction": args{"askQuestion": args{"questions": []args{{"question": "Which?"}}}}}, func() {})
		case "@notify":
			add("NOTIFY_USER", "DONE", args{"notifyUser": args{"notificationContent": "May I?", "isBlocking": true}})
			return
		case "@hang":
			add("PLANNER_RESPONSE", "DONE", args{"plannerResponse": args{"response": "holding\n"}})
			<-ctx.Done()
			return
		case "@quota", "@signed-out":
			add("ERROR_MESSAGE", "DONE", args{"errorMessage": args{"error": args{"shortError": map[string]string{"@quota": "RESOURCE_EXHAUSTED", "@signed-out": "UNAUTHENTICATED"}[verb]}}})
			add("SUGGESTED_RESPONSES", "DONE", args{})
			return
		}
	}
	add("PLANNER_RESPONSE", "DONE", args{"plannerResponse": args{"response": "Draft.", "modifiedResponse": answer}, "metadata": args{"modelUsage": args{"inputTokens": "90", "outputTokens": "10"}}})
	add("SUGGESTED_RESPONSES", "DONE", args{})
	add("CHECKPOINT", "DONE", args{})
}
