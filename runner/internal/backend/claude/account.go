package claude

// An account is what Claude Code says of its credentials.
type account struct {
	Provider     string `json:"apiProvider"`
	TokenSource  string `json:"tokenSource"`
	KeySource    string `json:"apiKeySource"`
	Subscription string `json:"subscriptionType"`
}

// credential names the credential that pays, in Claude Code's own order of precedence.
func (a account) credential() string {
	isSet := func(source string) bool { return source != "" && source != "none" }
	switch {
	case isSet(a.Provider) && a.Provider != "firstParty":
		return "the " + a.Provider + " account"
	case a.TokenSource == "ANTHROPIC_AUTH_TOKEN":
		return a.TokenSource
	case isSet(a.KeySource):
		return a.KeySource
	case a.Subscription != "", a.TokenSource == "claude.ai":
		return "the Claude subscription"
	case isSet(a.TokenSource):
		return a.TokenSource
	}
	return "none"
}
