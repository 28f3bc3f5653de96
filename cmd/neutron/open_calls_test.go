package main

var openCalls []string
