// `node --import oncepost/register` lets Node.js run TypeScript, such as the tests of rules.
import "jiti/register";
