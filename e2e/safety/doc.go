// Package safety tests that the built program can be trusted with credentials and with charts
// that nobody has reviewed. Every server that the tests name is one that they start on loopback.
package safety
