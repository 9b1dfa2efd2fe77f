// Reads single values as the engine does in cbr/core/values.py.
using System;
using System.Globalization;
using System.Linq;
using System.Numerics;
using System.Text;
using System.Text.RegularExpressions;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

static class CbrValues
{
    const string NotADate = "not a date such as 2025-03-31";
    static readonly CultureInfo Plain = CultureInfo.InvariantCulture;
    static readonly DateTime Epoch = new DateTime(1970, 1, 1);
    static readonly char[] Spaces = Enumerable.Range(0, 0x3001).Select(code => (char)code)
        .Where(letter => char.IsWhiteSpace(letter) || letter >= 0x1c && letter <= 0x1f).ToArray();
    static readonly Regex NumberText = Whole(@"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?");
    static readonly Regex Date =
        Whole(@"(\d{4})(-?)(?:(\d\d)\2(\d\d)|W(\d\d)(?:\2(\d))?)(?:[\s\S](.+))?");
    static readonly Regex Zoned =
        Whole(@"([\d:]+ ?|[\d:]+[.,](?:\d{6,} |\d+))(?:Z|([+-])(.+))");
    static readonly Regex Clock =
        Whole(@"(\d\d)(?:(:?)(\d\d)(?:\2(\d\d))?)?(?:[.,](\d{1,6})\d*)?");

    static Regex Whole(string pattern) => new Regex($"^{pattern}$", RegexOptions.ECMAScript);

    public static bool IsMissing(JToken value) =>
        value == null
        || value is JValue scalar && scalar.Value == null
        || value.Type == JTokenType.Float && double.IsNaN((double)value);

    /// <summary>Calls the reader, and names the field in any error.</summary>
    public static T Read<T>(string name, JToken value, Func<JToken, T> reader)
    {
        try
        {
            return reader(value);
        }
        catch (ArgumentException error)
        {
            var shown = value?.ToString(Formatting.None) ?? "null";
            throw new ArgumentException($"{name} is {shown}, {error.Message}.", error);
        }
    }

    /// <summary>The value at a path such as "me.hp". A flat field comes first.</summary>
    public static JToken ValueAt(JToken holder, string path)
    {
        var found = Part(holder, path);
        var dot = path.IndexOf('.');
        for (; IsMissing(found) && holder != null && dot > 0; dot = path.IndexOf('.', dot + 1))
            found = ValueAt(Part(holder, path.Substring(0, dot)), path.Substring(dot + 1));
        return found;
    }

    static JToken Part(JToken holder, string name) =>
        holder is JArray && int.TryParse(name, NumberStyles.None, Plain, out var at)
            ? holder.ElementAtOrDefault(at)
            : (holder as JObject)?[name];

    /// <summary>Python's strip, whose spaces are not quite those of Trim.</summary>
    public static string Strip(string text) => text.Trim(Spaces);

    /// <summary>Text as Unicode code points, of which some take two chars.</summary>
    public static string[] Letters(string text) =>
        Regex.Matches(text, @"[\ud800-\udbff][\udc00-\udfff]|[\s\S]")
            .Cast<Match>().Select(match => match.Value).ToArray();

    /// <summary>A scalar as exact text, the same for 7, 7.0 and "7".</summary>
    public static string Spelling(JToken value)
    {
        if (IsMissing(value) || value is JContainer)
            throw new ArgumentException("not a single value");
        switch (value.Type)
        {
            case JTokenType.Boolean: return (bool)value ? "true" : "false";
            case JTokenType.Float: return Spelling(Real(value));
            case JTokenType.Date: return value.ToString(Formatting.None).Trim('"');
            default: return Convert.ToString(((JValue)value).Value, Plain);
        }
    }

    /// <summary>A float goes by its digits, so that 0.1f stays 0.1.</summary>
    static double Real(JToken value) => ((JValue)value).Value is float single
        ? double.Parse(single.ToString("R", Plain), Plain)
        : (double)value;

    /// <summary>As Python writes it: with the fewest digits that give the number back.</summary>
    static string Spelling(double real)
    {
        if (double.IsInfinity(real)) throw new ArgumentException("not a finite number");
        if (real == Math.Floor(real)) return new BigInteger(real).ToString(Plain);
        var shortest = Enumerable.Range(1, 17).Select(digits => real.ToString($"G{digits}", Plain));
        return shortest.First(text => double.Parse(text, Plain) == real).Replace('E', 'e');
    }

    /// <summary>A scalar without its letter case, outer spaces and Unicode form.</summary>
    public static string Normalised(JToken value)
    {
        var text = Spelling(value);
        if (text.All(letter => letter < 128)) return Strip(text).ToLowerInvariant();
        return Strip(Composed(string.Concat(Letters(Composed(text)).Select(Folded))));
    }

    static string Composed(string text) => text.Normalize(NormalizationForm.FormKC);

    /// <summary>Unicode's case folding. .NET lacks the foldings listed here.</summary>
    static string Folded(string letter) =>
        letter.Normalize(NormalizationForm.FormD).ToLowerInvariant()
            .Replace("\u00df", "ss").Replace("\u1e9e", "ss") // Sharp s, small and capital.
            .Replace('\u03c2', '\u03c3') // Final sigma.
            .Replace('\u0345', '\u03b9'); // Iota under a letter.

    /// <summary>A normalised scalar, in which "yes" is true and "no" is false.</summary>
    public static string Category(JToken value)
    {
        var text = Normalised(value);
        return text == "yes" ? "true" : text == "no" ? "false" : text;
    }

    public static string Boolean(JToken value)
    {
        switch (Category(value))
        {
            case "true": case "1": return "true";
            case "false": case "0": return "false";
            default: throw new ArgumentException("not true or false");
        }
    }

    public static float Number(JToken value)
    {
        if (IsMissing(value) || value is JContainer) throw new ArgumentException("not a number");
        var result = value.Type == JTokenType.Float ? (double)value : Parsed(Spelling(value));
        if (float.IsInfinity((float)result))
            throw new ArgumentException("not a number that float32 holds");
        return (float)result;
    }

    /// <summary>Python reads the digits of any script, and underscores between digits.</summary>
    static double Parsed(string given)
    {
        var text = Regex.Replace(
            Strip(given), @"\d", digit => char.GetNumericValue(digit.Value[0]).ToString(Plain));
        text = Regex.Replace(text, @"(\d)_(?=\d)", "$1");
        if (!NumberText.IsMatch(text)) throw new ArgumentException("not a number");
        var fits = double.TryParse(text, NumberStyles.Float, Plain, out var result);
        return fits ? result : double.PositiveInfinity;
    }

    /// <summary>An ISO 8601 date as days since 1970, in UTC unless it is zoned.</summary>
    public static double Days(JToken value)
    {
        var isText = value.Type == JTokenType.String || value.Type == JTokenType.Date;
        var date = Date.Match(isText ? Strip(Spelling(value)) : "");
        if (!date.Success) throw new ArgumentException(NotADate);
        var time = date.Groups[7].Success ? date.Groups[7].Value : "00";
        var zoned = Zoned.Match(time);
        var sign = zoned.Groups[2].Value;
        var east = sign == "" ? 0 : Seconds(zoned.Groups[3].Value, isOffset: true);
        var clock = Seconds(zoned.Success ? zoned.Groups[1].Value.Trim() : time, isOffset: false);
        return (Day(date) - Epoch).TotalDays + (clock - (sign == "-" ? -east : east)) / 86400;
    }

    static int Group(Match match, int group, int otherwise = 0) =>
        match.Groups[group].Success ? int.Parse(match.Groups[group].Value, Plain) : otherwise;

    static DateTime Day(Match date)
    {
        var year = Group(date, 1);
        try
        {
            if (!date.Groups[5].Success) return new DateTime(year, Group(date, 3), Group(date, 4));
            // A year's first ISO week is the one with 4 January.
            var fourth = new DateTime(year, 1, 4);
            var monday = fourth.AddDays(7 * (Group(date, 5) - 1) - ((int)fourth.DayOfWeek + 6) % 7);
            var day = Group(date, 6, 1);
            if (monday.AddDays(3).Year == year && day >= 1 && day <= 7)
                return monday.AddDays(day - 1);
        }
        catch (ArgumentOutOfRangeException error)
        {
            throw new ArgumentException(NotADate, error);
        }
        throw new ArgumentException(NotADate);
    }

    /// <summary>The seconds in a time of day or in a zone's offset.</summary>
    static double Seconds(string text, bool isOffset)
    {
        var clock = Clock.Match(text);
        var minute = Group(clock, 3);
        var second = Group(clock, 4);
        var total = 3600 * Group(clock, 1) + 60 * minute + second;
        if (!clock.Success || total >= 86400 || !isOffset && (minute > 59 || second > 59))
            throw new ArgumentException(NotADate);
        return total + double.Parse($"0.{clock.Groups[5].Value}0", Plain);
    }
}
