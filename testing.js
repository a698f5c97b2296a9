export * from "@oncepost/core/testing/index";
