package channeltest

// ConformWith is [Conform] with another way to fail a check.
var ConformWith = conform
