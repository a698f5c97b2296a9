#!/usr/bin/env node
import "@oncepost/cli/main";
