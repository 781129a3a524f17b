// Package lab is the host that the scenarios run on: a disposable VM among decoys of the model API,
// cloud metadata and the internet, with either a real Kata or a stand-in. It is never linked into sbx.
package lab
