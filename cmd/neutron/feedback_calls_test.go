package main

var feedbackCalls []string
