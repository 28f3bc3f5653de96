package main

var commitCalls []string
