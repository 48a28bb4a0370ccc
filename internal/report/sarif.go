package report

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/chartcheck/chartcheck/internal/finding"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver sarifDriver `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	ColumnKind  string            `json:"columnKind"`
	Results     []sarifResult     `json:"results"`
}

type sarifDriver struct {
	Name           string      `json:"name"`
	Version        string      `json:"version,omitempty"`
	InformationURI string      `json:"informationUri"`
	Rules          []sarifRule `json:"rules,omitempty"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription,omitzero"`
	FullDescription  sarifText `json:"fullDescription,omitzero"`
	Help             sarifText `json:"help,omitzero"`
}

type sarifText struct {
	Text     string `json:"text"`
	Markdown string `json:"markdown,omitempty"`
}

type sarifInvocation struct {
	ExecutionSuccessful bool                `json:"executionSuccessful"`
	Notifications       []sarifNotification `json:"toolExecutionNotifications,omitempty"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	RuleID              string            `json:"ruleId"`
	RuleIndex           int               `json:"ruleIndex"`
	Level               finding.Severity  `json:"level"`
	Message             sarifText         `json:"message"`
	Locations           []sarifLocation   `json:"locations"`
	PartialFingerprints sarifFingerprints `json:"partialFingerprints"`
}

type sarifFingerprints struct {
	Chartcheck string `json:"chartcheck/v1"`
	// LineHash is the only one that GitHub reads.
	LineHash string `json:"primaryLocationLineHash"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region sarifRegion `json:"region"`
	} `json:"physicalLocation"`
}

type sarifRegion struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn,omitempty"`
	EndColumn   int `json:"endColumn,omitempty"`
}

func sarifReport(d digest) sarifLog {
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	rules := sarifRules(d.Rules)
	for _, g := range d.groups {
		index := slices.IndexFunc(rules, func(rule sarifRule) bool { return rule.ID == g.Rule })
		if index < 0 {
			index, rules = len(rules), append(rules, sarifRule{ID: g.Rule})
		}
		at, message := d.annotate(g)
		run.Results = append(run.Results, sarifResult{
			RuleID:              g.Rule,
			RuleIndex:           index,
			Level:               g.Severity,
			Message:             sarifMessage(message),
			Locations:           sarifLocations(at),
			PartialFingerprints: sarifFingerprints{Chartcheck: g.fingerprint, LineHash: g.fingerprint + ":1"},
		})
	}
	run.Tool.Driver = sarifDriver{
		Name: "chartcheck", Version: d.Version,
		InformationURI: "https://github.com/chartcheck/chartcheck", Rules: rules,
	}

	var failures []sarifNotification
	for _, result := range d.unchecked {
		message := append([]string{oneLine(uncheckedTitle(result))}, lines(uncheckedCause(result))...)
		failures = append(failures, sarifNotification{Level: "error", Message: sarifMessage(message)})
	}
	run.Invocations = []sarifInvocation{{ExecutionSuccessful: len(failures) == 0, Notifications: failures}}
	return sarifLog{
		Schema:  "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
		Version: "2.1.0",
		Runs:    []sarifRun{run},
	}
}

func sarifRules(rules []finding.Rule) []sarifRule {
	var described []sarifRule
	for _, rule := range rules {
		help := strings.TrimSpace(rule.Meaning + "\n\n" + rule.Fix)
		described = append(described, sarifRule{
			ID:               rule.Name,
			ShortDescription: sarifText{Text: rule.Summary},
			FullDescription:  sarifText{Text: cmp.Or(rule.Meaning, rule.Summary)},
			Help:             sarifText{Text: help, Markdown: help},
		})
	}
	return described
}

// sarifMessage escapes SARIF's own markup: "[text](target)" is a link even in plain text, and "{0}" a placeholder.
func sarifMessage(message []string) sarifText {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")
	return sarifText{Text: escape.Replace(strings.Join(message, "\n"))}
}

// sarifLocations falls back on the repository itself: GitHub refuses a file in which one result has no location.
func sarifLocations(at location) []sarifLocation {
	var l sarifLocation
	l.Physical.Artifact.URI = (&url.URL{Path: cmp.Or(at.path, ".")}).String()
	l.Physical.Region = sarifRegion{StartLine: max(1, at.line), StartColumn: at.column, EndColumn: at.endColumn}
	return []sarifLocation{l}
}
