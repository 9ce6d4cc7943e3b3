/** The units of n8n's own time fields. A month counts as its longest. */
export const UNIT_SECONDS: Partial<Record<string, number>> = {
	seconds: 1,
	minutes: 60,
	hours: 3600,
	days: 86_400,
	weeks: 7 * 86_400,
	months: 31 * 86_400,
};
