package fault

// Report is an error as JSON carries it: in --json, in MCP results and from a broker.
type Report struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// ReportOf describes an error, which must not be nil.
func ReportOf(err error) Report {
	failure := From(err)
	return Report{failure.Code, failure.Error(), failure.Hint}
}
